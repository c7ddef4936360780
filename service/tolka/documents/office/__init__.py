"""Documents that are zipped XML: Word, PowerPoint, Excel, OpenDocument text and EPUB."""
