"""The paper's network: embeddings, attention, distilling, the encoder and the decoder, and the readout."""
