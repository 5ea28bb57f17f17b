# Sorts into as many files as the argument says, and syncs them.
sort -o .sorted "$INPUT"/*
split -n "l/$1" -a 5 -d .sorted part-
sync part-* .
