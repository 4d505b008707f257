// A page shows the end of the latest log. While somebody reads further up, its address names the
// job and where the text starts, so that neither more output nor the next job moves what they see.
{
  const followed = new URL(location).searchParams.get("job")?.split(":")[0];
  document.addEventListener("scroll", ({ target: log }) => {
    if (!log.matches?.(".log[data-place]")) return;
    const address = new URL(location);
    const held = address.searchParams.get("job")?.includes(":") ?? false;
    const reading = log.scrollHeight - log.scrollTop - log.clientHeight >= 24;
    if (reading === held) return;
    if (reading || followed) address.searchParams.set("job", reading ? log.dataset.place : followed);
    else address.searchParams.delete("job");
    history.replaceState(null, "", address);
  }, true);
}
