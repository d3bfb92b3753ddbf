"""Teaches transformers' Auto classes the model type "informer_hf". The built-in keeps "informer"."""

from transformers import AutoConfig, AutoModel, AutoModelForTimeSeriesPrediction

from informer_hf.model.configuration import InformerConfig
from informer_hf.model.modeling import InformerModel
from informer_hf.model.prediction import InformerForPrediction

# The mappings also look classes up by name, and ours share the built-in's names: hence `exist_ok`.
AutoConfig.register(InformerConfig.model_type, InformerConfig, exist_ok=True)
AutoModel.register(InformerConfig, InformerModel, exist_ok=True)
AutoModelForTimeSeriesPrediction.register(InformerConfig, InformerForPrediction, exist_ok=True)
