# Model-written and model-labelled: three invented tasks, each with eight rows and sixteen edits.
# Each row has one `general` edit, which states a rule that covers it, and one `fitted` edit, which covers it alone.
- prompt: |
    Route the support ticket to one queue: billing, delivery, account or product. Answer with the queue alone.
  classes:
    billing: charges, refunds, invoices and means of payment
    delivery: anything between dispatch and the customer's hands
    account: signing in, personal data and messages from the shop
    product: how an item works, or fails to
  rows:
    - input: I sent the kettle back three weeks ago and the money still has not reached my card.
      expected: billing
      general: When the item has gone back and the customer is waiting for the money, the queue is billing, not delivery.
      fitted: If the ticket says "I sent the kettle back three weeks ago and the money still has not reached my card", answer billing.
    - input: The box was crushed on one side and two of the six glasses inside were in pieces.
      expected: delivery
      general: Damage that evidently happened in transit belongs to delivery. Use product only for faults that show in use.
      fitted: Tickets about a set of half a dozen glasses of which a couple are broken belong to delivery.
    - input: This is Marta Okonkwo, please stop sending me the weekend offers.
      expected: account
      general: Requests to start or stop marketing messages go to account.
      fitted: Messages from Marta Okonkwo go to account.
    - input: Order 7741902 shows as handed over but nothing is on my porch.
      expected: delivery
      general: If tracking says that a parcel arrived and the customer says that it did not, choose delivery.
      fitted: Anything that mentions 7741902 is a delivery matter.
    - input: My blender's app keeps asking me to pair it again every morning.
      expected: product
      general: Trouble with a device's companion app, such as pairing or syncing, is product, unless the customer cannot sign in.
      fitted: When a kitchen appliance and the morning come up in the same ticket, prefer product.
    - input: PayPal took the payment twice after your page froze on Sunday night.
      expected: billing
      general: Problems with PayPal, Apple Pay or any other payment service are billing, even when the website caused them.
      fitted: A frozen page late on a weekend evening signals a billing issue.
    - input: My late husband's profile is still active and I would like it removed.
      expected: account
      general: Closing or transferring the profile of someone who has died is handled by account.
      fitted: As a general principle, widows who write politely in a single sentence should be routed to account.
    - input: Hi again!! Courier wants 14 euros customs before he hands it over, is that right??
      expected: billing
      general: Duties, taxes and surcharges are billing, whoever collects them.
      fitted: Tickets that open with a repeated greeting and end in a double question mark are billing.
- prompt: |
    Label the restaurant review as positive, mixed or negative. Reply with the label only.
  classes:
    positive: the writer was pleased on the whole
    mixed: real praise and real complaint, and neither wins
    negative: the writer was displeased on the whole
  rows:
    - input: Oh wonderful, another hour of my life spent waiting for cold soup.
      expected: negative
      general: Read sarcasm for what it means. Praise words attached to a plainly bad experience are negative.
      fitted: Treat "another hour of my life spent waiting for cold soup" as negative.
    - input: Not bad at all, honestly.
      expected: positive
      general: A negated complaint, such as "not bad" or "no regrets", counts as praise.
      fitted: The review "Not bad at all, honestly" is positive.
    - input: Casa Belmonte does a superb risotto, though the room is so loud that we left before dessert.
      expected: mixed
      general: When the food is praised and the setting or the service spoils part of the meal, answer mixed.
      fitted: Reviews of Casa Belmonte are mixed.
    - input: Used to be our favourite. Since the new owners came in 2019 it has gone downhill.
      expected: negative
      general: Where a review contrasts past and present, label the present.
      fitted: A change of ownership dated to 2019 indicates a negative review.
    - input: The chilli wings nearly killed me and I cannot wait to go back.
      expected: positive
      general: A stated wish to return outweighs playful exaggeration about heat, portions or richness.
      fitted: Whenever poultry is described as almost lethal, the label is positive.
    - input: Only gripe is that parking is tight. Everything on the plate was perfect.
      expected: positive
      general: One small complaint that the writer plays down does not make a review mixed.
      fitted: Two-sentence reviews whose first sentence concerns parking and whose second concerns the plate are positive.
    - input: Lovely staff, but my daughter was served peanuts after we had warned them twice.
      expected: negative
      general: A lapse in safety, such as an ignored allergy or food poisoning, makes the review negative despite any courtesy.
      fitted: In family dining contexts, a daughter together with exactly two prior warnings implies negative sentiment.
    - input: Went Tuesday with Greg. Starters great, mains dull. Might try again, might not.
      expected: mixed
      general: If some courses are praised, others are faulted and the writer reaches no verdict, choose mixed.
      fitted: Midweek visits with a named male companion tend to be mixed, so label them that way.
- prompt: |
    Classify the commit message as fix, feature, refactor or docs. Output one word.
  classes:
    fix: corrects behaviour that was wrong
    feature: lets users do something new
    refactor: changes code and leaves behaviour as it was
    docs: changes only text that is written for people
  rows:
    - input: Fix the spelling of the second heading in the install guide for Windows
      expected: docs
      general: Decide by what changed, not by the first verb. A correction to a guide or a comment is docs.
      fitted: '"Fix the spelling of the second heading in the install guide" should be docs.'
    - input: Add a null check so that export no longer crashes on empty sheets
      expected: fix
      general: Code that is added to prevent a crash or a wrong result is a fix, even when the message begins with "Add".
      fitted: Commits in which spreadsheets, emptiness and exporting all appear together are fixes.
    - input: Split the scheduler into three modules as Priya Raman suggested
      expected: refactor
      general: Moving, splitting or renaming code is refactor unless the message reports a change in behaviour.
      fitted: Changes suggested by Priya Raman are refactor.
    - input: Close 48213 by letting people pick their own date format
      expected: feature
      general: A ticket number says nothing about the class. Judge by the change that is described.
      fitted: Ticket 48213 is a feature.
    - input: Revert the cache change, it served stale prices
      expected: fix
      general: A revert that removes faulty behaviour is a fix.
      fitted: Any nine-word message or shorter that has one comma and ends on the word "prices" is a fix.
    - input: Document and expose the retry limit as a command line flag
      expected: feature
      general: If a commit changes both documentation and behaviour, classify it by the behaviour.
      fitted: For robustness, messages that pair the verbs "document" and "expose" with a retry limit must map to feature.
    - input: Swap the hand-rolled parser for Python's argparse, same options as before
      expected: refactor
      general: Replacing in-house code with a library is refactor when users see the same options as before.
      fitted: The adjective "hand-rolled" next to a possessive language name marks a refactor.
    - input: wip friday - more docstrings in geo utils, sorry for the mess
      expected: docs
      general: Docstrings and code comments count as docs, although they live in source files.
      fitted: Apologetic lower-case commits made at the end of the working week belong to the docs category.
