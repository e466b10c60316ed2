package wire

import "bytes"

// LastEvent returns the data of the last non-empty event in an SSE body. The
// response to a request comes last, after any notifications.
func LastEvent(body []byte) []byte {
	var last, data []byte
	for line := range bytes.Lines(body) {
		line = bytes.TrimRight(line, "\r\n")
		if value, ok := bytes.CutPrefix(line, []byte("data:")); ok {
			value = bytes.TrimPrefix(value, []byte(" "))
			if data != nil {
				value = bytes.Join([][]byte{data, value}, []byte("\n"))
			}
			data = value
		} else if len(line) == 0 {
			if len(data) > 0 {
				last = data
			}
			data = nil
		}
	}
	return last
}
