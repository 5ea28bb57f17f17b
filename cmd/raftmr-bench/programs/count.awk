# Counts the fields of its input.
{ for (i = 1; i <= NF; i++) count[$i]++ }
END { for (word in count) if (word != "") print word "\t" count[word] }
