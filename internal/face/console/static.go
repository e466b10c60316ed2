package console

import (
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"io/fs"
	"net/http"
	"sync"
)

// static has htmx 2.0.11 (Zero-Clause BSD) as its authors publish it, and our own files.
//
//go:embed static
var static embed.FS

// staticVersion changes with any of the files, so browsers may keep them for good.
var staticVersion = sync.OnceValue(func() string {
	sum := sha256.New()
	names, _ := fs.Glob(static, "static/*") // The pattern is valid.
	for _, name := range names {
		content, _ := static.ReadFile(name) // It was just listed.
		sum.Write(content)
	}
	return hex.EncodeToString(sum.Sum(nil)[:6])
})

func asset(name string) string { return "/static/" + name + "?v=" + staticVersion() }

func (q *request) static() error {
	q.w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	http.ServeFileFS(q.w, q.r, static, "static/"+q.r.PathValue("file"))
	return nil
}
