"""Search by words and by meaning. The modules that need numpy or onnxruntime are imported only to load a model."""

ENGLISH_COMPANION = "sentence-transformers/all-MiniLM-L6-v2"
MOST_TOKENS = 128  # a model reads only this many tokens of a text
