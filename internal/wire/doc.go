// Package wire holds the protobuf types of the Raft log, of snapshots and of
// the calls between processes.
//
// Field numbers in job.proto and log.proto are stored in coordinators' data
// folders: never renumber or reuse one.
package wire

//go:generate sh -c "protoc -I ../.. --plugin=protoc-gen-go=$(go tool -n protoc-gen-go) --plugin=protoc-gen-connect-go=$(go tool -n protoc-gen-connect-go) --go_out=../.. --go_opt=paths=source_relative --connect-go_out=../.. --connect-go_opt=paths=source_relative,simple ../../internal/wire/*.proto"
