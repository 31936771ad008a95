"""`phi-kernels bench`: the same work on our kernels and on other libraries, and its timing."""
