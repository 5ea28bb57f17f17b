. "$(dirname "$0")/share.sh"
share mawk '{ sum[$1] += $10 } END { for (key in sum) print key, sum[key] }'
mawk '{ sum[$1] += $2 } END { for (key in sum) print key "\t" sum[key] }' .[0-9] >part
