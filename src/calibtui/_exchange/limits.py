"""Limits on imported files. Sizes are counted after unpacking."""

MEGABYTE = 1_000_000

MAX_DOCUMENT_BYTES = 200 * MEGABYTE  # a JSON file, a bundle, or one member of an archive
MAX_UNPACKED_BYTES = 1_000 * MEGABYTE  # all the members of an archive; all the text of a file
MAX_VALUES = 20_000_000  # in one document: three bytes of JSON can take sixty in memory
MAX_EPISODES = 100_000
MAX_MEMBERS = 500_000
MAX_STEPS = 100_000
MAX_EVENTS = 5_000_000  # a parent's are counted again for each of its forks
MAX_FORK_DEPTH = 50
MAX_NESTING = 100
MAX_SNAPSHOT_BYTES = 16_000 * MEGABYTE  # every distinct snapshot, each counted whole
MAX_TOKENS = 10**10  # in one reply, so that no total overflows
MAX_DOLLARS = 10**6
MAX_SECONDS = 10**9
MAX_TABLE_STEP = 1_000  # each step of a table's episode is stored, though it is only a stand-in
