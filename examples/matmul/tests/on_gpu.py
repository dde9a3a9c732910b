"""The `gpu` gate: falling back to the CPU would be a failure here."""

import matmul

assert not matmul.runtime.why_no_gpu(), matmul.runtime.why_no_gpu()
assert matmul.multiply([[1, 2], [3, 4]], [[5, 6], [7, 8]]) == [[19, 22], [43, 50]]
