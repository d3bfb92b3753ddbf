import pytest
import transformers
from builders import run_python


@pytest.mark.parametrize(
    "imports",
    ["import informer_hf; assert 'torch' not in sys.modules; import transformers", "import transformers, informer_hf"],
)
def test_auto_classes_load_ours_and_still_the_built_ins(saved, tmp_path, imports):
    transformers.InformerForPrediction(transformers.InformerConfig(prediction_length=2)).save_pretrained(tmp_path)
    code = f"""import sys; {imports}
autos = (transformers.AutoConfig, transformers.AutoModel, transformers.AutoModelForTimeSeriesPrediction)
for folder, count in zip(sys.argv[1:], (3, 2)):  # the built-in has no entry in the last
    for auto in autos[:count]:
        print(type(auto.from_pretrained(folder)).__module__.partition(".")[0])"""
    assert run_python(code, saved, tmp_path).split() == ["informer_hf"] * 3 + ["transformers"] * 2
