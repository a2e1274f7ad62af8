"""Triton wants a compiler beside each driver. This one takes no target, so that AMD's own compiles the kernels, as it would for a card."""

from __future__ import annotations

from typing import Any, NoReturn

from triton.backends import compiler


class Compiler(compiler.BaseBackend):
    @staticmethod
    def supports_target(target: Any) -> bool:
        return False

    def _unused(self, *_: Any) -> NoReturn:
        raise NotImplementedError("AMD's back end compiles the kernels that softwave runs")

    hash = parse_options = add_stages = load_dialects = get_module_map = _unused
