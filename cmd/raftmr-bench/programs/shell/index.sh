. "$(dirname "$0")/share.sh"
share mawk '{ for (i = 1; i <= NF; i++) if (last[$i] != FILENAME) { last[$i] = FILENAME; list[$i] = list[$i] "," FILENAME } }
  END { for (word in list) print word, list[word] }'
mawk '{ list[$1] = list[$1] $2 } END { for (word in list) print word "\t" substr(list[word], 2) }' .[0-9] >part
