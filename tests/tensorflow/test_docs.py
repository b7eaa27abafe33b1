"""The pages of the manual whose examples need TensorFlow."""

from manual import IMPORTS_TENSORFLOW, PAGES, each_page, run_page


@each_page([page for page in PAGES if IMPORTS_TENSORFLOW.search(page.read_text())])
def test_the_blocks_run_and_print_what_is_shown(page, tmp_path):
    run_page(page, tmp_path, has_tensorflow=True)
