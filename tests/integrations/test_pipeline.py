import pytest
import transformers
from builders import batch_for
from pandas.testing import assert_frame_equal
from torch.testing import assert_close


def test_the_pipeline_takes_tables_and_tensors(saved, fitted, upcoming):
    pipeline = transformers.pipeline("time-series-forecasting", str(saved))
    assert_frame_equal(pipeline(upcoming, quantile_levels=[0.3]), fitted.predict(upcoming, quantile_levels=[0.3]))
    batch = batch_for(fitted.model.config)
    assert_close(pipeline(batch).quantiles, fitted.model.predict_quantiles(**batch).quantiles)


def test_a_misspelt_keyword_is_blamed_on_the_pipeline(saved, upcoming):
    pipeline = transformers.pipeline("time-series-forecasting", str(saved))
    with pytest.raises(TypeError, match=r"ForecastingPipeline.*unexpected keyword argument 'seeed'"):
        pipeline(upcoming, seeed=1)
