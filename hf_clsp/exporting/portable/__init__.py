"""Write a trained model in a form that transformers, sentence-transformers or ONNX Runtime runs without hf_clsp."""
