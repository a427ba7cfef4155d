"""The ops, by family. ferrule.functional gathers them."""
