"""The HTML report. Its figures and opening sentences are made here, and `script/` draws them."""
