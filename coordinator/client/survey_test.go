package client

import (
	"errors"
	"strings"
	"testing"
)

func TestAMajorityWithoutTheLogIsToldOfBothCauses(t *testing.T) {
	err := Survey{Cluster: "c", Coordinators: []Coordinator{
		{ID: "n1", Role: RoleFollower}, {ID: "n2", Role: RoleJoining}, {ID: "n3", Role: RoleJoining},
	}}.explain()
	for _, want := range []string{"n2 and n3", "wrong --data", "damaged", "admin recover"} {
		if !errors.Is(err, ErrNoLeader) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q doesn't mention %q", err, want)
		}
	}
}
