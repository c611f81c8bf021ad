"""The sampler, its dimensions, and the warps from uniform numbers to other distributions."""
