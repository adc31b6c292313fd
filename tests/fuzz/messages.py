"""The message reader. An input is a byte that picks the table, and a message on each line."""

from castclaw_gui.domain.commands import describe_command
from castclaw_gui.llm.model_interpreter import interpret_with_model
from tests.benchmarks.phrasings import PHRASINGS_DIRECTORY, TABLES, apply_message

MAX_INPUT_BYTES = 400
MESSAGES = [
    line.partition(" :: ")[0]
    for file in sorted(PHRASINGS_DIRECTORY.glob("*.txt"))
    for line in file.read_text(encoding="utf-8").splitlines()
    if " :: " in line
]
EXTREMES = """0 00 0001 9999 99999 99999999999999999999 1e308 1e999 -0 .5 24:00 99:99 31/02
2024-02-30 0001-01-01 9999-12-31 ٣ ² ½ İ ß ﬁ % : / \u202e"""
MARKED_WORDS = """tomorrow friday evenings weekends march 9:00 5% 12 v2 mse ridge 7:1:2 price load
3_days 0_hours 9999_years 999999_weeks last_year next_week 9999_days_ago year_9999 80%_interval"""
TOKENS = [word.replace("_", " ") for word in f"{EXTREMES} {MARKED_WORDS}".split()]


def mutate_input(data, random):
    """Replace whole words, as byte mutations rarely leave a word readable."""
    words, other = data[1:].split(b" "), random.choice(MESSAGES).encode().split()
    index, start = random.randrange(len(words) + 1), random.randrange(len(other))
    new = [random.choice(TOKENS).encode()] if random.random() < 0.7 else other[start : start + 3]
    words[index : index + random.randrange(2)] = new
    return data[:1] + b" ".join(words)


def generate_seeds():
    for number, message in enumerate(MESSAGES[::2]):
        yield bytes([number % len(TABLES)]) + message.replace(" >> ", "\n").encode()


def run_input(data):
    situation = list(TABLES.values())[sum(data[:1]) % len(TABLES)]
    *earlier, last = data[1:].decode(errors="replace").split("\n", 2)
    for message in earlier:
        situation = apply_message(message, situation)
    interpretation = interpret_with_model(last, situation, None)
    assert interpretation.commands or interpretation.questions
    for command in interpretation.commands:
        describe_command(command)
        assert type(command).model_validate_json(command.model_dump_json()) == command
