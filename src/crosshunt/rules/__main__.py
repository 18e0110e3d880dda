"""`python -m crosshunt.rules` compiles crosshunt's own rules again, after a change to them."""

from crosshunt.rules.loading import COMPILED, compile_builtin

COMPILED.write_bytes(compile_builtin())
