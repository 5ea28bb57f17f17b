# Runs the command that the arguments give once for each input file.
find "$INPUT" -type f -print0 | xargs -0 -P "$THREADS" -n 1 "$@" >>part
