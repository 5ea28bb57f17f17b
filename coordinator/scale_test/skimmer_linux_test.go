package scale_test

import (
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/raftmr/raftmr/internal/wire"
)

// skimmer is the protobuf codec, except that a list's winners come out nil.
type skimmer struct{}

// The fields of a WinnerList that it reads.
const (
	winnersField = 2
	moreField    = 3
)

func (skimmer) Name() string { return "proto" }

func (skimmer) Marshal(message any) ([]byte, error) { return proto.Marshal(message.(proto.Message)) }

func (skimmer) Unmarshal(data []byte, message any) error {
	list, ok := message.(*wire.WinnerList)
	if !ok {
		return proto.Unmarshal(data, message.(proto.Message))
	}
	winners := 0
	for len(data) > 0 {
		field, _, length := protowire.ConsumeField(data)
		if length < 0 {
			return protowire.ParseError(length)
		}
		if data = data[length:]; field == winnersField {
			winners++
		}
		list.More = list.More || field == moreField
	}
	list.Winners = make([]*wire.Winner, winners)
	return nil
}
