"""Runs a test that ferrule-reduce wrote."""

import os

import lit.formats

config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
config.environment.update(os.environ)
