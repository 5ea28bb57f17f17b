. "$(dirname "$0")/share.sh"
share mawk -f "$(dirname "$0")/../count.awk"
mawk '{ sum[$1] += $2 } END { for (key in sum) print key "\t" sum[key] }' .[0-9] >part
