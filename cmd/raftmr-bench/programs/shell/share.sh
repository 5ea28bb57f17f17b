# share COMMAND... runs one copy of the command for each thread, on its share of
# the input's files, and leaves their outputs in .0, .1 and so on.
share() {
  local files=("$INPUT"/*) thread pids=() pid
  local each=$(((${#files[@]} + THREADS - 1) / THREADS))
  for ((thread = 0; thread < THREADS; thread++)); do
    "$@" "${files[@]:thread*each:each}" >".$thread" &
    pids+=($!)
  done
  for pid in "${pids[@]}"; do wait "$pid"; done
}
