package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/core/secret"
	"github.com/toolwicket/toolwicket/internal/state/keyring"
	"github.com/toolwicket/toolwicket/internal/state/wholefile"
	"github.com/toolwicket/toolwicket/internal/work/backup"
)

func (a *App) backupCommand() *cobra.Command {
	return a.Command("backup FILE", "Write a backup of everything but the key, while serving; - is standard output", 1, 1, func(ctx context.Context, args []string) error {
		if args[0] == "-" {
			if isTerminal(a.stdout) || a.json {
				return fault.New(fault.Invalid, "A backup is neither text for a terminal nor JSON.").Then("Name a file, or pipe it to a program without --json.")
			}
			_, err := a.download(ctx, a.stdout)
			return err
		}
		path, err := backupPath(args[0])
		if err != nil {
			return err
		}
		made := struct {
			File string `json:"file"`
			*backup.Summary
		}{File: args[0]}
		err = wholefile.Replace(path, func(w io.Writer) (err error) {
			made.Summary, err = a.download(ctx, w)
			return err
		})
		if cause, ok := errors.AsType[*fs.PathError](err); ok {
			return fault.New(fault.Invalid, "%s cannot be written: %v.", args[0], cause.Err).Then("Check that its folder exists, is yours to write in, and has room.")
		} else if err != nil {
			return err
		}
		return a.Print(made, fmt.Sprintf("Wrote %d rows to %s.\nRestoring it takes the key with the id %s, which is not in it. Keep a copy of that key elsewhere.\n", made.Rows, made.File, made.KeyID))
	})
}

// backupPath lets a backup replace only a backup, so that a slip costs neither the key nor the store.
func backupPath(given string) (string, error) {
	info, err := os.Stat(given)
	if err != nil {
		return given, nil //nolint:nilerr // Writing it will say what is wrong, if anything.
	}
	taken := fault.New(fault.Conflict, "%s exists, and is not a backup.", given).Then("Name a new file, such as %s.", backup.FileName())
	if !info.Mode().IsRegular() {
		return "", taken
	}
	file, err := os.Open(given) //nolint:gosec // The person names it.
	if err != nil {
		return "", taken
	}
	defer file.Close()
	if info.Size() > 0 && !backup.Is(file) {
		return "", taken
	}
	return filepath.EvalSymlinks(given)
}

// download checks what it copies, since a proxy can make a broken answer end like a whole one.
func (a *App) download(ctx context.Context, w io.Writer) (*backup.Summary, error) {
	body, err := a.open(ctx, post(nil, "backup").outside())
	if err != nil {
		return nil, err
	}
	defer body.Close()
	summary, err := backup.Inspect(io.TeeReader(body, w))
	if _, unwritten := errors.AsType[*fs.PathError](err); err == nil || unwritten {
		return summary, err
	}
	return nil, cmp.Or(ctx.Err(), error(fault.New(fault.Unavailable, "The backup did not arrive whole.").Then("Look at Toolwicket's log, and try again.")))
}

const revokedAreBack = "Tokens that were revoked since the backup work again, as do removed people and old passwords. End them again."

func (a *App) restoreCommand() *cobra.Command {
	var keyFile string
	var site func() (keyring.Site, error)
	cmd := a.Command("restore FILE", "Make a store of a backup, in an empty data folder or database; - is standard input", 1, 1, func(ctx context.Context, args []string) (err error) {
		var to backup.Target
		if to.Site, err = site(); err != nil {
			return err
		}
		if keyFile == "-" && args[0] == "-" {
			return fault.New(fault.Invalid, "The backup and its key cannot both come from standard input.").Then("Name a file for one of them.")
		}
		if keyFile != "" {
			key, err := a.readSecret("The key file", keyFile)
			if err != nil {
				return err
			}
			to.FileKey = secret.New(key)
		}
		done, err := a.restore(ctx, args[0], to)
		if cause, ok := errors.AsType[*fs.PathError](err); ok && cause.Path == args[0] {
			return fault.New(fault.Invalid, "%s cannot be read: %v.", args[0], cause.Err).Then("Give the path of a backup.")
		} else if err != nil {
			return err
		}
		restored := struct {
			*backup.Restored

			Warning string `json:"warning"`
		}{done, revokedAreBack}
		return a.Print(restored, fmt.Sprintf("Restored %d rows, as they were at %s, into %s.\nUnfinished approvals that now end as outcome_unknown: %d.\nWarning: %s\n"+
			"Stop the old installation, then run toolwicket serve with the same %s.\n",
			done.Rows, when(done.MadeAt), storeOf(to.Site), done.Interrupted, revokedAreBack, either(to.Shared(), "data folder and --database", "data folder")))
	})
	site = a.siteFlags(cmd)
	cmd.Flags().StringVar(&keyFile, "key-file", "", "the `file` with the backup's key, which is copied into the data folder (or TOOLWICKET_KEY)")
	return cmd
}

func (a *App) restore(ctx context.Context, path string, to backup.Target) (*backup.Restored, error) {
	if path == "-" {
		return backup.Restore(ctx, a.stdin, to)
	}
	file, err := os.Open(path) //nolint:gosec // The person names it.
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return backup.Restore(ctx, file, to)
}
