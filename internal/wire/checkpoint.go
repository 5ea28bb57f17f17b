package wire

// LeftOutput reports whether the attempt left stage output on its worker. One that
// found only a record of an earlier run has a digest, but no output.
func (r *Result) LeftOutput() bool {
	return len(r.GetDigest()) > 0 && (!r.GetCheckpoint().GetRestored() || r.GetCheckpoint().GetStored())
}
