package cluster

import (
	"fmt"
	"math/rand/v2"
	"net"
)

// Ports come from below the range that systems use for outgoing connections,
// so that a killed process finds its port free when it returns.
const (
	firstPort = 12000
	portCount = 20000
	portTries = 100
)

// ReserveAddress returns a free loopback address. Until Close it holds the UDP
// port of the same number, which keeps other clusters of this package away.
func (c *Cluster) ReserveAddress() (string, error) {
	var err error
	for range portTries {
		address := fmt.Sprintf("127.0.0.1:%d", firstPort+rand.IntN(portCount))
		var reservation net.PacketConn
		if reservation, err = net.ListenPacket("udp", address); err != nil {
			continue
		}
		c.reservations = append(c.reservations, reservation)
		var listener net.Listener
		if listener, err = net.Listen("tcp", address); err == nil {
			return address, listener.Close()
		}
	}
	return "", fmt.Errorf("find a free port: %w", err)
}
