cat "$INPUT"/* | eval "$1" | sort --parallel="$THREADS" -S 4G | eval "$2" >part
