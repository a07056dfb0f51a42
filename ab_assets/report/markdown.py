from ab_assets.documents import Document


def markdown(card: Document) -> str:
    return str(card["reason"])
