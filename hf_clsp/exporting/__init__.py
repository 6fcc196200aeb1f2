"""Files and models for other tools. It is not called `export`, because `hf_clsp.export` is a function."""
