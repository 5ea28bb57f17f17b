package nemesis

import (
	"slices"
	"time"

	"github.com/raftmr/raftmr/jepsen-tests/network"
	"github.com/raftmr/raftmr/jepsen-tests/rig"
)

var networkFaults = []fault{
	{"cut the leader off from everyone", 2, 0, onLeader(isolate)},
	{"cut the leader off from its followers", 2, 0, onLeader(maroon)},
	{"cut a follower off", 1, 0, onFollower(isolate)},
	{"cut one way", 2, 0, onLeader(cutOneWay)},
	{"leave one coordinator as a bridge", 2, 0, bridge},
	{"cut a worker off from the leader", 2, costsWork, onLeader(cutWorkerFromLeader)},
	{"cut a worker off from the others", 2, costsWork, onWorker(cutWorkerFromWorkers)},
	{"slow a node's links", 3, 0, slow},
	{"delay every link, with jitter", 2, 0, delayAll},
	{"lose the leader's replies", 4, 0, onLeader(loseReplies)},
}

func among(nodes []*rig.Node, name network.Name) bool {
	return slices.ContainsFunc(nodes, func(node *rig.Node) bool { return node.Name == name })
}

func across(some, others []*rig.Node) network.Match {
	return func(f network.Flow) bool {
		return among(some, f.From) && among(others, f.To) || among(others, f.From) && among(some, f.To)
	}
}

// cut lasts as long as hold. Half of the time the connections don't survive it.
func (t *turn) cut(match network.Match, hold func()) error {
	defer t.Network.Cut(match)()
	if hold(); t.rng.IntN(2) == 0 {
		t.Network.Break(match)
	}
	return nil
}

// holdCoordinator ends before, during or after the election that a cut brings.
func (t *turn) holdCoordinator() { t.hold(300, 1500) }

func isolate(t *turn, node *rig.Node) error {
	return t.cut(network.Touching(node.Name), t.holdCoordinator)
}

// maroon leaves the leader its workers and clients.
func maroon(t *turn, leader *rig.Node) error {
	return t.cut(across([]*rig.Node{leader}, t.Coordinators), t.holdCoordinator)
}

// cutOneWay makes the leader deaf or mute to the other coordinators: on every
// connection, or only on those that one side makes.
func cutOneWay(t *turn, leader *rig.Node) error {
	mute, always := t.rng.IntN(2) == 0, t.rng.IntN(2) == 0
	peers := across([]*rig.Node{leader}, t.Coordinators)
	t.note("mute %t, replies too %t", mute, always)
	return t.cut(func(f network.Flow) bool { return peers(f) && (f.From == leader.Name) == mute && (always || !f.Reply) }, t.holdCoordinator)
}

// bridge makes two halves that can each reach only one node in the middle.
func bridge(t *turn) error {
	rest := except(t.Coordinators, t.pick(t.Coordinators))
	t.rng.Shuffle(len(rest), func(i, j int) { rest[i], rest[j] = rest[j], rest[i] })
	return t.cut(across(rest[:len(rest)/2], rest[len(rest)/2:]), t.holdCoordinator)
}

func cutWorkerFromLeader(t *turn, leader *rig.Node) error {
	worker := t.pick(t.Workers)
	return t.cut(network.Between(leader.Name, worker.Name), func() { t.holdWorker(worker) })
}

func cutWorkerFromWorkers(t *turn, worker *rig.Node) error {
	// Either side of the cut may be blamed for it, and lose its map output.
	return t.cut(across([]*rig.Node{worker}, t.Rig.Workers), func() { t.holdWorker(t.Rig.Workers...) })
}

func slow(t *turn) error {
	defer t.Network.Slow(network.Touching(t.pick(t.Nodes()).Name), time.Duration(5+t.rng.IntN(100))*time.Millisecond, 0)()
	t.hold(200, 800)
	return nil
}

// delay gives the flows the latency of a network between regions: from 25 to
// 100 ms each way, and up to a quarter more at random.
func (t *turn) delay(match network.Match) (heal func()) {
	delay := time.Duration(25+t.rng.IntN(76)) * time.Millisecond
	t.note("by %s", delay)
	return t.Network.Slow(match, delay, delay/4)
}

func everyFlow(network.Flow) bool { return true }

func delayAll(t *turn) error {
	defer t.delay(everyFlow)()
	t.hold(200, 800)
	return nil
}

// loseReplies lets clients' and workers' requests take effect, unanswered.
func loseReplies(t *turn, leader *rig.Node) error {
	replies := func(f network.Flow) bool { return f.From == leader.Name && f.Reply && !among(t.Coordinators, f.To) }
	defer t.Network.Cut(replies)()
	t.hold(30, 300)
	t.Network.Break(replies)
	return nil
}
