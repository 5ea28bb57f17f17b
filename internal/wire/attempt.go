package wire

// AttemptNamer is any message that names an attempt.
type AttemptNamer interface {
	GetJob() string
	GetAttempt() uint32
}
