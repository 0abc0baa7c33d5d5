"""Functions of `(a, b, c, out)` that must do under the DSL what they do under Python.

Each public function of these modules is a case. `a` and `b` are small integers of either sign, `c`
is one that is never 0, and `out` is eight zeros. Results are compared modulo 2**32.
"""
