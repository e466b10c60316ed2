package paste

// The values of [Server.Transport].
const (
	HTTP  = "http"
	SSE   = "sse"
	Stdio = "stdio"
)

// A Server is one server as its config describes it: remote, with a URL, or
// local, with a Command. Its secrets are plain text, so print [Server.Masked].
type Server struct {
	Name      string `json:"name,omitempty"`
	Transport string `json:"transport"`

	URL     string            `json:"url,omitempty"`
	Bearer  string            `json:"bearer,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`

	Command string            `json:"command,omitempty"`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty"`

	// Placeholders names what a person has yet to fill in, sorted.
	Placeholders []string `json:"placeholders,omitempty"`
}

// mapValues returns a copy of m with f applied to its values, or nil if m is empty.
func mapValues(m map[string]string, f func(string) string) map[string]string {
	if len(m) == 0 {
		return nil
	}
	out := make(map[string]string, len(m))
	for name, value := range m {
		out[name] = f(value)
	}
	return out
}
