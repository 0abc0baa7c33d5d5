"""`kernelgate nightly`: records new releases in a checkout of kernelgate, in three steps.

`plan` lists the tasks, `record` does one on a GPU, and `collect` adds the records to the checkout.
The steps may run on different machines, and pass only the files that `Task` names.
"""
