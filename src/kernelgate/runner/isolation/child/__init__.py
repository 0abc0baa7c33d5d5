"""The child: an ordinary pytest session that collects for itself and runs cases on request.

All of the user's test code and fixtures run in this process, which may crash or hang at any time.
"""
