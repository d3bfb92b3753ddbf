"""The heads, by their name in `config.distribution_output`. A new head is one class and one entry here."""

from .direct_heads import PointHead, QuantileHead
from .distribution_heads import NegativeBinomialHead, NormalHead, StudentTHead
from .heads import Head

HEADS: dict[str, type[Head]] = {
    "student_t": StudentTHead,
    "normal": NormalHead,
    "negative_binomial": NegativeBinomialHead,
    "quantile": QuantileHead,
    "point": PointHead,
}
DEFAULT_HEAD, DEFAULT_LOSS = "student_t", "nll"


def implied_head_and_loss(head: str, loss: str) -> tuple[str, str]:
    """Whichever of the two is at its default follows the other. Unknown names are left for the config's checks."""
    if head == DEFAULT_HEAD:
        head = next((name for name, kind in HEADS.items() if loss in kind.losses), head)
    if loss == DEFAULT_LOSS and head in HEADS:
        loss = HEADS[head].losses[0]
    return head, loss
