# Adds up the numbers of each key, in sorted input.
$1 "" != key { if (NR > 1) print key "\t" sum; key = $1 ""; sum = 0 }
{ sum += $2 }
END { if (NR > 0) print key "\t" sum }
