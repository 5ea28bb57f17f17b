. "$(dirname "$0")/share.sh"
search() { grep -hF "$LITERAL" "$@" || [ $? = 1 ]; }
share search
cat .[0-9] >part
