package load

import "bytes"

// checker verifies a series of answers cheaply. It keeps the last answer
// it decoded; one that is byte for byte the same, but for the expected id and
// nonce, needs no decoding.
type checker struct {
	workload      Workload
	known         []byte
	idAt, nonceAt []int
	decoded       int // answers that took the slow path
}

func (c *checker) check(answer, id, nonce []byte) error {
	for _, at := range c.idAt {
		copy(c.known[at:], id)
	}
	for _, at := range c.nonceAt {
		copy(c.known[at:], nonce)
	}
	if c.known != nil && bytes.Equal(answer, c.known) {
		return nil
	}
	c.decoded++
	if err := c.workload.verify(answer, id, nonce); err != nil {
		return err
	}
	c.known, c.idAt, c.nonceAt = nil, offsets(answer, id), offsets(answer, nonce)
	if c.workload.lists() || len(c.nonceAt) > 0 {
		c.known = bytes.Clone(answer)
	} else { // The nonce is escaped, so it cannot be replaced.
		c.idAt = nil
	}
	return nil
}

// offsets returns where each occurrence of sub starts in b.
func offsets(b, sub []byte) []int {
	var all []int
	for from := 0; ; from += len(sub) {
		i := bytes.Index(b[from:], sub)
		if i < 0 {
			return all
		}
		from += i
		all = append(all, from)
	}
}
