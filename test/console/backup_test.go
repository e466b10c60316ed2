package console_test

import (
	"path/filepath"
	"testing"

	downloads "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"

	"github.com/toolwicket/toolwicket/internal/node/nodetest"
	"github.com/toolwicket/toolwicket/internal/state/datadir"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

func TestADownloadedBackupRestores(t *testing.T) {
	t.Parallel()
	s, folder := serve(t), t.TempDir()
	b := s.signedIn("/installation")
	testenv.Must(chromedp.CallBrowser(b.ctx, downloads.SetDownloadBehavior, downloads.SetDownloadBehaviorParams{
		Behavior: downloads.SetDownloadBehaviorBehaviorAllow, BrowserContextID: chromedp.FromContext(b.ctx).BrowserContextID, DownloadPath: folder,
	}))(t)
	b.click("Download a backup")
	var files []string
	testenv.Eventually(t, "the download", func() bool { // It gets its name once it is whole.
		files = testenv.Must(filepath.Glob(filepath.Join(folder, "toolwicket-*.backup")))(t)
		return len(files) == 1
	})
	b.at("/installation")

	target := nodetest.Operator{T: t, Dir: datadir.Dir(t.TempDir())}
	testenv.Contains(t, target.Must("restore", files[0], "--key-file", s.Operator.Dir.Path(datadir.Key)), "Restored")
}
