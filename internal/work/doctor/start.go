package doctor

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"net"
	"os"

	"github.com/toolwicket/toolwicket/internal/state/certfile"
	"github.com/toolwicket/toolwicket/internal/state/datadir"
	"github.com/toolwicket/toolwicket/internal/state/keyring"
	"github.com/toolwicket/toolwicket/internal/state/store"
)

// Start examines what a server needs of its flags to start.
func Start(ctx context.Context, listen string, files certfile.Files) (found []Finding) {
	if listener, err := new(net.ListenConfig).Listen(ctx, "tcp", listen); err != nil {
		found = append(found, ServerCheck.Found(Problem, "A server could not listen at %s: %v.", listen, cmp.Or(errors.Unwrap(err), err)).
			Then("If Toolwicket is there with another data folder, name that with --data. Else end that program, or choose another address with --listen."))
	} else {
		_ = listener.Close() // Nothing was accepted.
	}
	pair, err := certfile.Open(files, slog.New(slog.DiscardHandler))
	if err != nil {
		return append(found, tlsCheck.Failed(err))
	}
	return append(found, servedCertificate(pair)...)
}

// Store examines a store and its key without creating, migrating or locking either.
func Store(ctx context.Context, site keyring.Site) []Finding {
	var (
		found *store.Inspection
		err   error
		fix   = "Check --database, and that PostgreSQL runs and lets Toolwicket in."
	)
	if site.Shared() {
		found, err = store.InspectPostgres(ctx, site.Database.Reveal())
	} else {
		path := site.Dir.Path(datadir.Database)
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			return []Finding{DatabaseCheck.Found(Warning, "The data folder holds no store.").
				Then("The first start makes one. If yours is on PostgreSQL, give this command --database or TOOLWICKET_DATABASE too.")}
		}
		found, err = store.InspectSQLite(ctx, path)
		fix = "Check who may read " + path + ". If it is damaged, restore a backup into a new folder."
	}
	if err != nil {
		return []Finding{DatabaseCheck.Failed(err).Then("%s", fix)}
	}
	findings := []Finding{format(found.Format)}
	switch {
	case found.Format == 0:
		findings[0].Message = "The database is empty, and the first start sets it up."
	case found.Format < store.Format():
		findings[0] = DatabaseCheck.Found(Warning, "The store has format %d, and the next start changes it to %d.", found.Format, store.Format()).
			Then("Make a backup first, with the Toolwicket that wrote it.")
	}
	if found.Keyring == nil {
		return findings
	}
	if err := site.Check(found.Keyring); err != nil {
		return append(findings, keyCheck.Failed(err).Then("Check who may read the key."))
	}
	return append(findings, keyCheck.Found(OK, "The key opens the store."))
}

func format(found int) Finding {
	if err := store.CheckFormat(found); err != nil {
		return DatabaseCheck.Failed(err)
	}
	return DatabaseCheck.Found(OK, "The store answers, and has format %d.", found)
}
