"""Which series a model was trained on, and up to when: known by their values, since ids and dates are often reused.

A series is remembered by checksums of its id and a few short blocks of its values, which show neither. So its id can
leave the checkpoint when training moves on to other data, and the series is still known if it comes back.
"""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from informer_hf.data.schema import Schema, series_labels
from informer_hf.data.store import SeriesStore

NEVER_TRAINED = -(2**62)
BLOCK, FEWEST_OBSERVED = 6, 3  # steps; blocks lie on the calendar's grid, so a history may start and end anywhere
BLOCKS_AT_ONCE = 200_000
# A block is rounded coarsely, so that a copy in float32 or with fewer decimals still has the same checksum.
SHAPE_LEVELS, SIZE_LEVELS = 6, 16  # in one standard deviation, and in a factor of e
Probes = dict[int, int]  # the checksums, by block


@dataclass
class Entry:
    until: int  # the first step not trained on
    probes: Probes

    def __str__(self) -> str:
        return " ".join([str(self.until), *(f"{block}:{checksum:x}" for block, checksum in self.probes.items())])

    @classmethod
    def parse(cls, text: str) -> Entry:
        until, *pairs = text.split()
        return cls(int(until), {int(pair.split(":")[0]): int(pair.split(":")[1], 16) for pair in pairs})

    def is_contradicted_by(self, found: Probes) -> bool:
        """One block that differs may be a revision. With too little to compare, the id and the dates decide."""
        alike = [found[block] == checksum for block, checksum in self.probes.items() if block in found]
        return not any(alike) and len(alike) >= min(2, max(1, len(self.probes)))


@dataclass
class Ledger:
    named: dict[str, Entry] = field(default_factory=dict)  # by the labels of `Schema.series`
    former: list[Entry] = field(default_factory=list)  # series whose ids are gone

    def to_dict(self, schema: Schema) -> dict[str, list[str]]:
        named = [str(self.named.get(label, "")) for label in schema.series]
        return {"named": named, "former": list(map(str, self.former))}

    @classmethod
    def from_dict(cls, fields: dict[str, list[str]], schema: Schema) -> Ledger:
        named = {label: Entry.parse(text) for label, text in zip(schema.series, fields["named"], strict=True) if text}
        return cls(named, list(map(Entry.parse, fields["former"])))

    def trained_lengths(self, store: SeriesStore, schema: Schema) -> np.ndarray:
        """How many steps of each series lie before the end of what the model was trained on."""
        ends = [max((entry.until for entry in own), default=NEVER_TRAINED) for own in self._entries_of(store, schema)]
        return np.clip(np.array(ends) - store.first_steps, 0, store.lengths)

    def for_table(self, store: SeriesStore, schema: Schema) -> Ledger:
        """Before a fit: makes the schema true of this table's series, and takes the ids of others out of it.

        Returns the ledger that goes with that schema.
        """
        labels, matches = series_labels(store.keys), self._entries_of(store, schema)
        named = {
            label: max(own, key=lambda entry: entry.until) for label, own in zip(labels, matches, strict=True) if own
        }
        is_other_data, present, ends = not named, set(labels), {}
        for code, (label, until) in enumerate(zip(schema.series, schema.trained_until, strict=True)):
            entry = self.named.get(label) or Entry(until, {})
            needs_id = schema.embeds_series or not entry.probes
            if label in present:
                ends[label] = NEVER_TRAINED
            elif needs_id and not is_other_data:
                named[label] = entry
                ends[label] = until
            elif schema.embeds_series:  # its row of the embedding keeps its place
                ends[_removed(code)] = NEVER_TRAINED
        ends |= {label: entry.until for label, entry in named.items()}
        schema.series, schema.trained_until = list(ends), list(ends.values())
        if is_other_data:
            _remove_unused_static_categories(store, schema)
        in_use = {id(entry) for own in (*matches, named.values()) for entry in own}
        others = [entry for entry in (*self.former, *self.named.values()) if entry.probes and id(entry) not in in_use]
        return Ledger(named, others)

    def after_training(self, store: SeriesStore, schema: Schema) -> Ledger:
        """With an entry for each series of the table, as far as the schema now says that it was trained on."""
        ends, labels = dict(zip(schema.series, schema.trained_until, strict=True)), series_labels(store.keys)
        lengths = np.array([ends.get(label, NEVER_TRAINED) for label in labels]) - store.first_steps
        first, last = _whole_blocks(store.until(lengths))
        # The end for a history that has moved on, and the start for one that is cut short.
        blocks = np.stack([first, (first + last) // 2, last - 4, last - 1, last], axis=1)
        series, columns = np.nonzero((first[:, None] <= blocks) & (blocks <= last[:, None]))
        named = dict(self.named)
        for label, probes in zip(labels, _probes(store, series, blocks[series, columns]), strict=True):
            if label in ends:
                named[label] = Entry(ends[label], probes or named.get(label, Entry(0, {})).probes)
        return Ledger({label: entry for label, entry in named.items() if label in ends}, self.former)

    def _entries_of(self, store: SeriesStore, schema: Schema) -> list[list[Entry]]:
        """For each series, the entries that are about it."""
        by_checksum = {checksum: entry for entry in self.former for checksum in entry.probes.values()}
        blocks = {block for entry in (*self.named.values(), *self.former) for block in entry.probes}
        ends, entries = dict(zip(schema.series, schema.trained_until, strict=True)), []
        for label, found in zip(
            series_labels(store.keys), _probes_at(store, np.array(sorted(blocks), int)), strict=True
        ):
            own = [by_checksum[checksum] for checksum in found.values() if checksum in by_checksum]
            if label in ends:
                entry = self.named.get(label) or Entry(ends[label], {})
                own += [] if entry.is_contradicted_by(found) else [entry]
            entries.append(own)
        return entries


def _removed(code: int) -> str:
    return f"(removed {code})"


def _remove_unused_static_categories(store: SeriesStore, schema: Schema) -> None:
    """They describe series, and are often their ids. The others keep their codes."""
    for column, name in enumerate(schema.categoricals(schema.roles.static)):
        used, names = set(store.static_codes[:, column].tolist()), schema.vocabularies[name]
        names[:] = [label if code + 1 in used else _removed(code) for code, label in enumerate(names)]


def _whole_blocks(store: SeriesStore) -> tuple[np.ndarray, np.ndarray]:
    """The first and the last block that lie within each series."""
    return -(-store.first_steps // BLOCK), (store.first_steps + store.lengths) // BLOCK - 1


def _probes_at(store: SeriesStore, blocks: np.ndarray) -> list[Probes]:
    """Each series' checksums of those of the sorted `blocks` that lie within it."""
    first, last = _whole_blocks(store)
    starts = np.searchsorted(blocks, first)
    counts = np.maximum(np.searchsorted(blocks, last, side="right") - starts, 0)
    series = np.arange(len(store)).repeat(counts)
    places = np.arange(counts.sum()) - (counts.cumsum() - counts - starts)[series]
    return _probes(store, series, blocks[places])


def _probes(store: SeriesStore, series: np.ndarray, blocks: np.ndarray) -> list[Probes]:
    """For each series of the store, the checksums of the first target in the listed blocks."""
    labels = [label.encode(errors="backslashreplace") for label in series_labels(store.keys)]
    found: list[Probes] = [{} for _ in labels]
    for start in range(0, len(series), BLOCKS_AT_ONCE):
        owners, numbers = series[start : start + BLOCKS_AT_ONCE], blocks[start : start + BLOCKS_AT_ONCE]
        rows = store.offsets[owners] + numbers * BLOCK - store.first_steps[owners]
        for at, outline in _outlines(store.values[rows[:, None] + np.arange(BLOCK), 0]):
            owner, block = int(owners[at]), int(numbers[at])
            digest = hashlib.blake2b(b"%d %b %b" % (block, outline, labels[owner]), digest_size=6)
            found[owner][block] = int.from_bytes(digest.digest())
    return found


def _outlines(values: np.ndarray) -> Iterator[tuple[int, bytes]]:
    """The rounded shape, level and spread of each block, (blocks, steps), that varies and so can tell series apart."""
    rows = np.flatnonzero((~np.isnan(values)).sum(axis=1) >= FEWEST_OBSERVED)
    rows = rows[np.nanmax(values[rows], axis=1) > np.nanmin(values[rows], axis=1)]
    mean, deviation = (moment(values[rows], axis=1, keepdims=True) for moment in (np.nanmean, np.nanstd))
    shape = np.nan_to_num((values[rows] - mean) / deviation * SHAPE_LEVELS, nan=100)
    sizes = np.hstack([np.arcsinh(mean / deviation), np.log(deviation)]) * SIZE_LEVELS
    outlines = np.hstack([shape, sizes]).round().astype("<i4")
    return zip(rows.tolist(), map(np.ndarray.tobytes, outlines), strict=True)
