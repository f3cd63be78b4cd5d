"""Checks the sample's tokens and logits against transformers', and measures its perplexity."""

import argparse
import math
import random
import sys
import unicodedata
from pathlib import Path
from typing import Any

import peers
import sample
import torch
from transformers import AutoTokenizer

PROMPTS = [
    "The kiln had been cooling for two days when",
    'def mean(values):\n    """It\'s the sum over the count, isn\'t it?"""\n',
    "Ein Töpfer in 京都 wrote “naïve café 🙂” – ½ of it in Ελληνικά – and",
]
GREEDY_TOKENS = 64
TOLERANCE = 1e-4


def random_texts(count: int) -> list[str]:
    """Of what splitting turns on, and of any characters that Python's Unicode has."""
    pieces = [*" \t\n\r\v\x1c\x85\xa0\u2028\u3000\u200b\0'!.1²a", "  ", "'s", "'ll", "'S", " the"]
    pieces.append("<|endoftext|>")
    characters = [c for c in map(chr, range(0x30000)) if unicodedata.category(c) not in "Cn Cs Co"]
    choose = random.Random(1).choice
    return [
        "".join(choose(choose([pieces, pieces, characters[:1000], characters])) for _ in range(30))
        for _ in range(count)
    ]


def check_tokens(ours: sample.Tokenizer, theirs: Any, texts: list[str]) -> bool:
    wrong = [text for text in texts if ours.encode(text) != theirs.encode(text, verbose=False)]
    print(f"Tokens: the same for {len(texts) - len(wrong)} of {len(texts)} texts")
    for text in wrong[:5]:
        print(f"  not for {text[:200]!r}")
    return not wrong


def check_greedy(ours: sample.Model, theirs: peers.Transformers, tokens: list[int]) -> bool:
    ours.clear()
    theirs.clear()
    errors: list[float] = []
    same = 0
    for _ in range(GREEDY_TOKENS):
        token, expected = ours.read(tokens), theirs.read(tokens)
        errors.append(sample.error_of(ours.logits, theirs.logits))
        same += token == expected
        tokens = [expected]
    print(
        f"  {same} of {GREEDY_TOKENS} greedy tokens agree; logits to {max(errors):.1e} of the norm"
    )
    return same == GREEDY_TOKENS and all(error <= TOLERANCE for error in errors)


def all_logits(model: sample.Model, tokens: list[int]) -> Any:
    model.clear()
    rows = []
    for token in tokens:
        model.read([token])
        rows.append(model.logits.clone())
    return torch.stack(rows)


def report_perplexity(name: str, logits: Any, expected: Any, following: list[int]) -> None:
    loss = torch.nn.functional.cross_entropy(logits, torch.tensor(following))
    same = (logits.argmax(1) == expected.argmax(1)).float().mean()
    print(f"  {name:<13}{math.exp(loss):8.3f}, with the same likeliest token in {same:.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--text", type=Path, default=Path("/usr/share/common-licenses/GPL-3"))
    parser.add_argument("--tokens", type=int, default=1024, help="how much of the text to score")
    options = parser.parse_args()
    # Without the line breaks and indents of a hard-wrapped file.
    text = " ".join(options.text.read_text().split())

    reference = peers.load(options.folder)
    tokenizer = sample.Tokenizer(options.folder)
    texts = [*PROMPTS, options.text.read_text(), *random_texts(2000)]
    right = check_tokens(tokenizer, AutoTokenizer.from_pretrained(options.folder), texts)

    models = {name: sample.Model(options.folder, reference.config, name) for name in sample.BITS}
    for prompt in PROMPTS:
        print(repr(prompt))
        right &= check_greedy(
            models["f32"], peers.Transformers(reference), tokenizer.encode(prompt)
        )

    tokens = tokenizer.encode(text)[: min(options.tokens, reference.config.n_positions)]
    print(f"Perplexity on the first {len(tokens)} tokens of {options.text}")
    expected = reference(torch.tensor([tokens[:-1]])).logits[0]
    report_perplexity("transformers", expected, expected, tokens[1:])
    for name, model in models.items():
        report_perplexity(name, all_logits(model, tokens[:-1]), expected, tokens[1:])

    models["f32"].clear()
    models["f32"].read(tokens[:-1])
    error = sample.error_of(models["f32"].logits, expected[-1])
    print(f"Read as one prompt, that text gives logits that agree to {error:.1e} of the norm")
    if not (right and error <= TOLERANCE):
        sys.exit("The sample differs from transformers.")


if __name__ == "__main__":
    main()
