// The dialog that deletes many jobs or files, after a dry run has counted them.

import { call } from "../api.js";
import { h } from "../dom.js";
import { formatBytes, pluralize } from "../format.js";
import { openDialog, toast } from "../widgets.js";

export async function openDeletionDialog({ path, query, noun, text, onDeleted }) {
  const { ids, stored_bytes } = await call("DELETE", path, { query: { ...query, dry_run: true } });
  const what = pluralize(ids.length, noun);
  openDialog({
    title: ids.length ? `Delete ${what}?` : "Nothing to delete",
    content: h("p", ids.length > 0 && `This frees ${formatBytes(stored_bytes)}. `, text),
    confirm: ids.length > 0 && `Delete ${what}`,
    kind: "danger",
    action: async () => {
      const deletion = await call("DELETE", path, { query });
      toast(`Deleted ${pluralize(deletion.ids.length, noun)}`, "success");
      onDeleted();
    },
  });
}
