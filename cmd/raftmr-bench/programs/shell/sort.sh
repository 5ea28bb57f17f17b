sort --parallel="$THREADS" -S 4G -o part "$INPUT"/*
