"""What `embeds.c` runs. Not every ctypes outlives its interpreter, so it has an extension leak."""

import extension


def leak() -> None:
    extension.lose_block(66000)  # @leak


leak()  # @call
