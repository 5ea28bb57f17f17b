# Builds FOLDER/program from a main file and a classic job, in the module that the job imports.
folder=$1
mkdir -p "$folder/mr"
cp "$2" "$folder/main.go"
cp "$3" "$folder/job.go"
cd "$folder"
printf 'module 6.5840\n\ngo 1.26\n' >go.mod
printf 'package mr\n\ntype KeyValue struct{ Key, Value string }\n' >mr/mr.go
go build -o program main.go job.go
