// Pictures that open at the window's size. There, a click switches to twice their own size and back.

const source = (jpeg) => `data:image/jpeg;base64,${jpeg}`;
const at = ([x, y]) => `left: ${100 * x}%; top: ${100 * y}%`;

// `spot`, in shares of the picture's sides, is ringed.
function enlarge(jpeg, caption, spot = null) {
  const image = html("img", { src: source(jpeg), alt: caption });
  const stage = html("div", { class: "stage" }, image, spot && html("span", { class: "ring", style: at(spot) }));
  const scroller = html("div", { class: "scroller" }, stage), close = html("button", {}, "Close");
  const dialog = html("dialog", { "aria-label": caption }, html("header", {}, html("b", {}, caption), close), scroller);
  stage.onclick = (event) => {
    const { left, top, width, height } = image.getBoundingClientRect();
    const zoomed = stage.classList.toggle("zoomed");
    image.style.width = zoomed ? `${2 * Math.max(width, image.naturalWidth)}px` : "";
    scroller.scrollTo(
      ((event.clientX - left) / width) * image.width - scroller.clientWidth / 2,
      ((event.clientY - top) / height) * image.height - scroller.clientHeight / 2);
  };
  dialog.onclick = (event) => { if (event.target === dialog || event.target === close) dialog.close(); };
  dialog.onclose = () => dialog.remove();
  document.body.append(dialog);
  dialog.showModal();
}

function thumbnail(jpeg, caption, open = () => enlarge(jpeg, caption)) {
  if (!jpeg) return html("small", {}, "No picture");
  const button = html("button", { class: "picture", title: "Enlarge" }, html("img", { src: source(jpeg), alt: caption }));
  button.onclick = open;
  return button;
}
