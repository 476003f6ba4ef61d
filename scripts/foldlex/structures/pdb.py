"""The PDB format.

Only the lines of Cα atoms are parsed. If all of a model's keep to the standard's columns, they are
decoded together as one array of characters. Otherwise they are read word by word, since a long
chain name or a wide number pushes the rest of its line to the right. General parsers go by the
columns alone, and silently misread such lines.
"""

import re
from bisect import bisect
from functools import partial
from itertools import count, islice, pairwise
from math import nan
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldlex.core.types import Float32s, Rows
from foldlex.structures import limits
from foldlex.structures.atoms import (
    EXPERIMENTS,
    LETTERS,
    MIN_HETERO_PEPTIDE,
    NOT_POLYMER,
    POLYMER,
    PREDICTORS,
    UNLISTED,
    Atoms,
    Method,
    Model,
    Record,
    atoms_from_records,
    residue_letter,
    sample_rows,
)
from foldlex.structures.skips import Cause, UnusableFile

EXPERIMENT = re.compile(
    rb"\n(?:EXPDTA.*(?:%b)"
    rb"|REMARK  99 ASTRAL|REMARK   2 RESOLUTION\. +\d|REMARK   3 +(?:FREE )?R VALUE)"
    % EXPERIMENTS.encode()
)
# ESMFold and OpenFold write no header but the line PARENT N/A.
PREDICTION = re.compile(
    rb"\n(?:(?:HEADER|TITLE|REMARK|EXPDTA).*(?:%b)|PARENT N/A)" % PREDICTORS.encode(), re.I
)
INDENT = re.compile(rb"^[ \t]+(?=ATOM|HETATM|TER|END|MODEL)", re.M)
TITLE = re.compile(rb"\nMODEL.*\nTITLE +(\S+)")  # As Foldseek names each model.

# The standard's columns, from 0. Those after the B-factor often hold something else.
WIDTH = 66
NAME, ALTLOC, RESIDUE, CHAIN = slice(12, 16), 16, slice(17, 20), slice(20, 22)
INSERTION, COORDINATES, B_FACTOR, SEGMENT = 26, slice(30, 54), slice(60, 66), slice(72, 76)
X_POINT, Z_POINT = 34, 50
NEWLINE, RETURN, TAB, SPACE = b"\n\r\t "

# The first four characters of a line, and of an atom's name, as one number.
ATOM, HETATM, MODEL, END, TER = np.frombuffer(b"ATOMHETAMODEEND\0TER\0", "<u4")
CA_NAMES = np.frombuffer(b" CA " + b"CA  " + b"  CA", "<u4")
FIRST_THREE = np.uint32(0xFFFFFF)

# What a line that keeps to the standard has in each column: anything (?), anything but a space
# (!), an insertion code or space (i), a digit (9), the start of a number (#), a point or a space.
#         ATOM      2  CA  MET A   1      26.381  25.361   2.894  1.00  9.58
LAYOUT = "???????????????????!??###9i   ####.999####.999####.999 ?????###.99"
# Each class of characters is a bit, so that all columns are checked at once.
BLANK, DIGIT, MINUS, DOT, OTHER = 1, 2, 4, 8, 16
CLASSES = bytes(
    {" ": BLANK, "-": MINUS, ".": DOT}.get(chr(code), DIGIT if 48 <= code <= 57 else OTHER)
    for code in range(256)
)
ALLOWED = {
    "?": 255,
    "!": 255 - BLANK,
    "i": BLANK | OTHER,
    "9": DIGIT,
    "#": BLANK | MINUS | DIGIT,
    ".": DOT,
    " ": BLANK,
}
FORBIDDEN = np.array([255 - ALLOWED[kind] for kind in LAYOUT], np.uint8)
FORBIDDEN_WITHOUT_B = np.append(FORBIDDEN[:60], [255 - BLANK] * 6).astype(np.uint8)
DIGIT_VALUES = bytes(code - 48 if 48 <= code <= 57 else 0 for code in range(256))


def _place_values() -> Float32s:
    """(columns, 5): what a digit adds to x, y and z in mÅ, to 100 B, and to the residue number."""
    values = np.zeros((WIDTH, 5), np.float32)
    for field, (start, stop) in enumerate([(30, 38), (38, 46), (46, 54), (60, 66), (22, 26)]):
        columns = [column for column in range(start, stop) if LAYOUT[column] != "."]
        values[columns, field] = 10 ** np.arange(len(columns))[::-1]
    return values


PLACE_VALUES = _place_values()  # Seven digits are exact in single precision.
UNITS = np.array([1000, 1000, 1000, 100, 1], np.float32)

# For lines that are read word by word.
HEAD = re.compile(rb"(ATOM|HETATM)(?: {7,}|\s*\S+\s+)(\S{1,4})\s+(\S+)(.*)", re.S)
AFTER_CA = re.compile(rb"\sCA\s+(\S{1,3})")
NO_NUMBER = rb"[-+]?(?:nan|inf)|\*+"
DECIMAL = rb"[-+]?\d*\.\d+(?:e[-+]?\d+)?"
FIELD = re.compile(rb" *([-+]?\d+|%b|%b)" % (DECIMAL, NO_NUMBER), re.I)
BEFORE_COORDINATES = rb"([^.]*?[\w*])\s+"
# Where coordinates touch, three decimals tell where each ends.
THREE_DECIMALS = rb" *(-?\d*\.\d{3}|%b)" % NO_NUMBER
TOUCHING = re.compile(BEFORE_COORDINATES + 3 * THREE_DECIMALS + rb"(?!\d)(.*)", re.I)
ANY_DECIMALS = rb"(%b|%b)(?:\s+|$|(?=-))" % (DECIMAL, NO_NUMBER)
SPACED = re.compile(BEFORE_COORDINATES + 3 * ANY_DECIMALS + rb"(.*)", re.I)
OCCUPANCY_AND_B = re.compile(rb"\s*(?:-?\d*\.\d\d(?=\d+\.)|-?[\d.]+(?![\d.]))\s*(-?\d+\.?\d*)")
RESIDUE_NUMBER = re.compile(rb"(-?\d{1,9}) ?([A-Za-z]?)")
LAST_NUMBER = re.compile(rb"-?\d+[A-Za-z]?$")
HYBRID_36 = re.compile(rb"[A-Z][0-9A-Z]{3}|[a-z][0-9a-z]{3}")
TITRATABLE = {b"ARG", b"ASP", b"CYS", b"GLU", b"HIS", b"LYS"}


def pdb_models(data: bytes) -> list[Model]:
    """The models of a PDB file: what lies between its MODEL, ENDMDL and END lines."""
    lines = _Lines(data)
    if lines.is_indented():
        lines = _Lines(INDENT.sub(b"", data))
    return lines.models()


class _Lines:
    """The lines of a PDB file, which are known by their index from 0."""

    def __init__(self, data: bytes) -> None:
        self.text = text = b"".join((b"\n", data, b"\n", b" " * (WIDTH + 1)))
        self.characters = np.frombuffer(text, np.uint8)
        self.starts = (self.characters == NEWLINE).nonzero()[0] + 1  # The last is the padding's.
        # Overlapping views let one lookup fetch four characters, or a whole line, from any offset.
        self.words = np.ndarray(len(text) - 3, "<u4", text, strides=1)
        self.rows = np.ndarray((len(text) - WIDTH, WIDTH), np.uint8, text, strides=(1, 1))
        self.records = self.words[self.starts[:-1]]

    def __getitem__(self, line: int) -> bytes:
        return self.text[self.starts[line] : self.starts[line + 1]].rstrip()

    def is_indented(self) -> bool:
        first_characters = self.records.astype(np.uint8).tobytes()
        return SPACE in first_characters or TAB in first_characters

    def models(self) -> list[Model]:
        atoms = ((self.records == ATOM) | (self.records == HETATM)).nonzero()[0]
        if not len(atoms):
            raise _without_atoms(self.text)
        short_records = self.records & FIRST_THREE
        dividers = ((short_records == END) | (self.records == MODEL)).nonzero()[0]
        edges = sorted({0, len(atoms), *atoms.searchsorted(dividers).tolist()})
        last = int(atoms[-1])
        if last == len(self.records) - 1 and len(self[last]) < COORDINATES.stop:
            if len(edges) == 2:
                raise UnusableFile(Cause.DAMAGED, "the file ends in the middle of an atom")
            del edges[-1]  # A trajectory that is still being written.
        terminators = (short_records == TER).nonzero()[0].tolist()
        models: list[Model] = []
        header_start = 0
        for first, stop in pairwise(edges):
            lines = atoms[first:stop]
            chosen, in_place = self._possible_alpha_carbons(lines)
            header = self.text[header_start : self.starts[lines[0]]]
            header_start = self.starts[lines[-1]]
            composition, title, method = b"", "", _method(header)
            if len(edges) > 2:
                composition = self._composition(chosen, in_place)
                if match := TITLE.search(header):
                    title = match[1].decode(errors="replace")
                if models and method is Method.UNSTATED and composition == models[0].composition:
                    method = models[0].method
            alpha_carbons = partial(self._alpha_carbons, chosen, in_place, terminators)
            models.append(
                Model(composition, title, method, alpha_carbons, partial(self._sample, lines))
            )
        return models

    def _possible_alpha_carbons(self, lines: Rows) -> tuple[Rows, bool]:
        """The lines of the atoms named CA, and True; or if any has shifted, all that could be."""
        starts = self.starts.take(lines)
        if self.characters[Z_POINT:].take(starts).tobytes().strip(b"."):
            heads = self.rows[starts, 5:26]
            mentions = (heads[:, :-1] == ord("C")) & (heads[:, 1:] == ord("A"))
            return lines[mentions.any(axis=1)], False
        names = self.words[starts + NAME.start]
        return lines[(names == CA_NAMES[0]) | (names == CA_NAMES[1]) | (names == CA_NAMES[2])], True

    def _composition(self, lines: Rows, in_place: bool) -> bytes:
        if in_place:
            return self.rows[self.starts[lines], RESIDUE].tobytes()
        matches = (AFTER_CA.search(self[line], 4, 32) for line in lines.tolist())
        return b"".join(match[1] for match in matches if match)

    def _sample(self, lines: Rows) -> Atoms:
        lines = lines[sample_rows(len(lines))]
        if (atoms := self._by_columns(lines)) is None:
            return self._by_words(lines, strict=False)[0]
        return atoms._replace(names=np.strings.strip(atoms.names))

    def _alpha_carbons(self, lines: Rows, in_place: bool, terminators: list[int]) -> Atoms:
        limits.check_count(len(lines), limits.MAX_RESIDUES, "residues")
        if not in_place or (atoms := self._by_columns(lines)) is None:
            atoms, lines = self._by_words(lines, strict=True)
        if not len(lines):
            return atoms
        atoms = _with_three_letter_names(atoms)
        # A TER line is known by the atom that it follows.
        later = terminators[bisect(terminators, lines[0]) : bisect(terminators, lines[-1]) + 1]
        ends = sorted({after - 1 for after in lines.searchsorted(later).tolist()})
        atoms = self._with_molecules_apart(atoms, lines, ends)
        _mark_polymers(atoms, ends)
        return atoms

    def _by_columns(self, lines: Rows) -> Atoms | None:
        """The atoms of these lines, or None unless every line keeps to the standard's columns.

        The atoms' names keep their spaces.
        """
        rows = self.rows[self.starts.take(lines)]
        text = rows.tobytes()
        if NEWLINE in text or RETURN in text:  # Some lines end early.
            past_end = np.logical_or.accumulate((rows == NEWLINE) | (rows == RETURN), axis=1)
            rows[past_end] = SPACE
            text = rows.tobytes()
        classes = np.frombuffer(text.translate(CLASSES), np.uint8).reshape(-1, WIDTH)
        has_b_factors = text[B_FACTOR].strip() != b""
        if np.count_nonzero(classes & (FORBIDDEN if has_b_factors else FORBIDDEN_WITHOUT_B)):
            return None
        # A gap inside the residue number, as in "A1  1", is the end of a chain's name.
        if text[22::WIDTH].strip() and np.any((rows[:, 22] != SPACE) & (rows[:, 23] == SPACE)):
            return None
        chains = np.frombuffer(text[CHAIN.stop - 1 :: WIDTH].replace(b" ", b"\0"), "S1")
        if text[CHAIN.start :: WIDTH].strip():
            if np.count_nonzero(
                (rows[:, RESIDUE.start] == SPACE) & (rows[:, CHAIN.start] != SPACE)
            ):
                return None  # The residue's name has moved to the right.
            chains = np.strings.lstrip(_field(rows, CHAIN))
        digits = np.frombuffer(text.translate(DIGIT_VALUES), np.uint8).reshape(-1, WIDTH)
        values = digits.astype(np.float32) @ PLACE_VALUES / UNITS
        minus_signs = (classes & MINUS).astype(np.float32) @ PLACE_VALUES
        values = np.copysign(values, 0.5 - minus_signs)
        return Atoms(
            names=_field(rows, NAME),
            chains=chains,
            residue_names=_field(rows, RESIDUE),
            numbers=values[:, 4].astype(np.int32),
            insertion_codes=np.frombuffer(text[INSERTION::WIDTH], np.uint8),
            altlocs=np.frombuffer(text[ALTLOC::WIDTH].replace(b" ", b"\0"), np.uint8),
            hetero=rows[:, 0] == ord("H"),
            entities=np.zeros(len(rows), np.uint8),
            xyz=values[:, :3].copy(),
            b_factors=values[:, 3].copy() if has_b_factors else np.full(len(rows), nan, np.float32),
        )

    def _by_words(self, lines: Rows, strict: bool) -> tuple[Atoms, Rows]:
        """The atoms of these lines, and the lines that gave one.

        If `strict`, these are the atoms named CA, and a line that is not understood is an error.
        """
        records: list[Record] = []
        kept = []
        for line in lines.tolist():
            text = self[line]
            if strict and b"CA" not in text[4:30].split():
                continue
            try:
                record = atom_record(text, records[-1] if records else None)
            except ValueError as error:
                if not strict:
                    continue
                shown = text[:80].decode(errors="replace")
                raise UnusableFile(Cause.DAMAGED, f"line {line + 1}: {error}: {shown}") from None
            if record.name == b"CA" or not strict:
                records.append(record)
                kept.append(line)
        return atoms_from_records(records), np.array(kept, np.int64)

    def _with_molecules_apart(self, atoms: Atoms, lines: Rows, ends: list[int]) -> Atoms:
        """Name apart the molecules that share a chain name, where the file shows them to be two.

        That is where residue numbers come again after a TER line, after another chain or in
        another segment.
        """
        restarts = (atoms.numbers[1:] < atoms.numbers[:-1]).nonzero()[0] + 1
        if not len(restarts):
            return atoms
        changes = (atoms.chains[1:] != atoms.chains[:-1]).nonzero()[0] + 1
        edges = sorted({0, len(lines), *restarts.tolist(), *changes.tolist()})
        molecules: dict[bytes, list[_Molecule]] = {}  # By the name that they share.
        for first, stop in pairwise(edges):
            run = _Molecule(self[lines[first]][SEGMENT].strip(), list(range(first, stop)))
            found = molecules.setdefault(atoms.chains[first], [])
            if not found or _is_another_molecule(run, found[-1], atoms, ends):
                found.append(run)
            else:
                found[-1].rows.extend(run.rows)
        if all(len(found) == 1 for found in molecules.values()):
            return atoms
        names, taken = atoms.chains.astype(object), set(molecules)
        for name, found in molecules.items():
            for molecule, new in zip(found, _molecule_names(name, found, taken), strict=True):
                names[molecule.rows] = new
                taken.add(new)
        return atoms._replace(chains=names.astype(bytes))


class _Molecule(NamedTuple):
    segment: bytes
    rows: list[int]


def _is_another_molecule(run: _Molecule, last: _Molecule, atoms: Atoms, ends: list[int]) -> bool:
    """Whether a run of residues is no continuation, ligand or second conformer of `last`."""
    first, end = run.rows[0], last.rows[-1]
    if run.segment == last.segment and end == first - 1 and end not in ends:
        return False
    if atoms.hetero[run.rows].all() or atoms.altlocs[run.rows].all():
        return False
    amino_acids = sum(map(_is_amino_acid, atoms.residue_names[run.rows].tolist()))
    repeats = np.isin(atoms.numbers[run.rows], atoms.numbers[last.rows])
    return amino_acids >= MIN_HETERO_PEPTIDE and bool(repeats.any())


def _molecule_names(name: bytes, molecules: list[_Molecule], taken: set[bytes]) -> list[bytes]:
    """Their segments' names if these differ; otherwise A, A2, A3, or 1, 2, 3 for a blank name."""
    segments = [molecule.segment for molecule in molecules]
    if len(molecules) > 1 and len(set(segments) - {b""} - taken) == len(molecules):
        return segments
    names = [name] if name or len(molecules) == 1 else []
    numbered = (b"%b%d" % (name, number) for number in count(len(names) + 1))
    free = (each for each in numbered if each not in taken)
    return [*names, *islice(free, len(molecules) - len(names))]


def _field(rows: NDArray[np.uint8], columns: slice) -> NDArray[np.bytes_]:
    return np.frombuffer(rows[:, columns].tobytes(), f"S{columns.stop - columns.start}")


def _method(header: bytes) -> Method:
    if EXPERIMENT.search(header):
        return Method.EXPERIMENT
    return Method.PREDICTION if PREDICTION.search(header) else Method.UNSTATED


def _mark_polymers(atoms: Atoms, ends: list[int]) -> None:
    """A chain's only TER line ends its polymer, and what follows it are ligands."""
    if not ends or (ends == [len(atoms.chains) - 1] and not np.count_nonzero(atoms.hetero)):
        return  # Nothing would come of it.
    ends_of: dict[bytes, list[int]] = {}
    for end in ends:
        ends_of.setdefault(atoms.chains[end], []).append(end)
    for chain, found in ends_of.items():
        if len(found) == 1:
            rows = (atoms.chains == chain).nonzero()[0]
            atoms.entities[rows] = np.where(rows <= found[0], POLYMER, NOT_POLYMER)


def _with_three_letter_names(atoms: Atoms) -> Atoms:
    """Force fields write HISH or NALA, whose last letter lies in the first column of the chain."""
    if atoms.chains.dtype.itemsize < 2:
        return atoms
    chains, residue_names = atoms.chains.copy(), atoms.residue_names.copy()
    for chain in set(atoms.chains.tolist()):
        if len(chain) == 2:
            rows = np.flatnonzero(atoms.chains == chain)
            names = [name + chain[:1] for name in residue_names[rows].tolist()]
            names = [name[1:] if _is_terminal(name) else name for name in names]
            if all(name in LETTERS or name[:3] in TITRATABLE for name in names):
                chains[rows], residue_names[rows] = chain[1:], [name[:3] for name in names]
    return atoms._replace(chains=np.strings.strip(chains), residue_names=residue_names)


def _is_terminal(name: bytes) -> bool:
    return name[:1] in b"NC" and name[1:] in LETTERS


def atom_record(line: bytes, previous: Record | None) -> Record:
    """The atom on a line whose columns may have shifted. Raises `ValueError` with the cause."""
    head, xyz, rest = _split_at_coordinates(line)
    if not (match := HEAD.match(head)):
        raise ValueError("the atom has no residue")
    kind, name, residue_name, position = match.groups()
    altloc = b""
    if len(residue_name) > 3:
        if _is_amino_acid(residue_name[1:4]) and not _is_amino_acid(residue_name[:3]):
            altloc, residue_name = residue_name[:1], residue_name[1:]
        if _is_amino_acid(residue_name[:3]):
            # The rest is the chain's name or, if that follows, a force field's fourth letter.
            residue_name, extra = residue_name[:3], residue_name[3:]
            if len(extra) == 1 and residue_name in TITRATABLE:
                extra = b""
            position = extra + position
    chain, number, code = _chain_and_number(position, previous, len(head) <= INSERTION)
    b_factor = OCCUPANCY_AND_B.match(rest)
    return Record(
        name=name,
        chain=chain,
        residue_name=residue_name,
        number=number,
        insertion_code=code,
        altloc=altloc,
        hetero=kind == b"HETATM",
        xyz=xyz,
        b_factor=float(b_factor[1]) if b_factor else nan,
    )


def _is_amino_acid(name: bytes) -> bool:
    return residue_letter(name) > UNLISTED


def _split_at_coordinates(line: bytes) -> tuple[bytes, tuple[float, float, float], bytes]:
    """What comes before the coordinates, the coordinates, and what comes after them."""
    fields = [FIELD.fullmatch(line, start, start + 8) for start in (30, 38, 46)]
    ends_in_place = line[X_POINT : Z_POINT + 1 : 8] == b"..." or not line[54:55].strip()
    if all(fields) and len(line) >= 54 and line[29] == SPACE and ends_in_place:
        head, rest = line[:30].rstrip(), line[54:]
        texts = [field[1] for field in fields if field]
    elif match := _match_shifted(line):
        head, *texts, rest = match.groups()
    elif len(line) >= 26 and b"." not in line[:54] and not line[30:54].strip():
        head, texts, rest = line[:30].rstrip(), [b"nan"] * 3, line[54:]
    else:
        raise ValueError("its coordinates cannot be told apart")
    x, y, z = (nan if b"*" in text else float(text) for text in texts)
    return head, (x, y, z), rest


def _match_shifted(line: bytes) -> re.Match[bytes] | None:
    if match := TOUCHING.fullmatch(line):
        return match
    match = SPACED.fullmatch(line)
    # With one number left over, a coordinate may be missing and the occupancy in its place.
    return match if match and match[5].count(b".") != 1 else None


def _chain_and_number(text: bytes, previous: Record | None, fits: bool) -> tuple[bytes, int, bytes]:
    """A chain's name, a residue number and an insertion code, which may touch one another.

    `fits` says that `text` ends within the number's columns.
    """
    text = text.strip()
    last_chain = previous.chain if previous else None
    if text.endswith(b"****"):  # The number has overflowed.
        return text.rstrip(b"* "), previous.number + 1 if previous else 1, b""
    if fits and len(text) <= 5 and HYBRID_36.fullmatch(text[-4:]) and text[:-3] != last_chain:
        number = int(text[-4:], 36) - 10 * 36**3 + 10_000
        return text[:-4], number + 26 * 36**3 if text[-4:].islower() else number, b""
    chain, _, rest = text.replace(b"\t", b" ").partition(b" ")
    if match := RESIDUE_NUMBER.fullmatch(rest.strip()):
        return chain, int(match[1]), match[2]
    # The number touches the chain's name, which may end in a digit. Try the likeliest split first.
    splits = []
    if last_chain and text.startswith(last_chain) and len(text) >= len(last_chain) + 3:
        splits.append(len(last_chain))
    if fits and len(text) == 5 and text.isdigit() and last_chain != b"":
        splits.append(1)
    if match := LAST_NUMBER.search(text):
        splits.append(match.start())
    for split in splits:
        if match := RESIDUE_NUMBER.fullmatch(text, split):
            return text[:split].rstrip(), int(match[1]), match[2]
    raise ValueError("its chain and residue number cannot be told apart")


def _without_atoms(text: bytes) -> UnusableFile:
    if not text.strip():
        return UnusableFile(Cause.DAMAGED, "the file is empty")
    if text.lstrip().startswith(b"<"):
        return UnusableFile(Cause.DAMAGED, "a web page or XML, not a structure")
    if b"\0" in text:
        return UnusableFile(Cause.DAMAGED, "neither text nor BinaryCIF")
    if text.lstrip().startswith(b">"):
        return UnusableFile(Cause.NO_PROTEIN, "FASTA, which has sequences but no coordinates")
    if text.lstrip().startswith((b"id\t", b"id,")):
        return UnusableFile(Cause.NO_PROTEIN, "a text table; only a Parquet table is an input")
    return UnusableFile(Cause.NO_PROTEIN, "no atom records")
