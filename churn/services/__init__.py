"""The steps of a month, and the answers to commands: policy over the store and the layers below."""
